//! Answering in a real browser.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use pitlane_tests::browser::Browser;
use pitlane_tests::lab::{Lab, fetched};
use pitlane_tests::process::Running;
use pitlane_tests::{wait_for, wait_to_see};
use serde_json::json;

const LIST_BUTTONS: &str = ".buttons button";

/// Sets `wasDead` to whether Allow is disabled when it is first shown for a forced push.
const WATCH_FOR_FORCED_PUSH: &str = "new MutationObserver(() => {
  const words = document.querySelector('.words')?.textContent;
  const allow = document.querySelector('.buttons .go');
  if (/force/.test(words) && allow?.textContent == 'Allow') window.wasDead ??= allow.disabled;
}).observe(document, {childList: true, subtree: true})";

#[test]
fn a_short_command_is_allowed_in_the_list_and_anything_longer_only_below_its_end() {
    let lab = Lab::default();
    lab.turn_answering_on();
    let sampler = lab.serve();
    let mut plugin = lab.plugin("app");
    let mut browser = Browser::on(&lab, &sampler);
    plugin.ask_to_run("git push");
    browser.wait_for("/pitlane pair/.test(document.querySelector('.words')?.textContent)");
    assert_eq!(browser.texts(LIST_BUTTONS), ["Go there"]);

    browser.visit(lab.invitation(&[])["link"].as_str().unwrap());
    browser.wait_for_texts(LIST_BUTTONS, &["Allow", "Deny", "More…", "Go there"]);
    assert_eq!(
        browser.texts(".words p.command"),
        [format!("in {}", lab.path("app").display())]
    );
    browser.assert_accessible();

    // The first sight of another request's buttons finds them dead.
    browser.run(WATCH_FOR_FORCED_PUSH);
    plugin.ask_to_run("git push --force");
    wait_to_see(true, || browser.run("window.wasDead"));
    browser.press_button(".buttons", "Allow");
    let instruction = plugin.receive();
    assert!(!browser.texts(".toast")[0].contains("Allowed"));
    plugin.carry_out(&instruction);
    browser.wait_for_texts(".toast", &["Allowed in app."]);

    let content = "<b>a line</b>\n".repeat(200) + "the end\n";
    plugin.ask(
        "Write",
        json!({"file_path": "notes.md", "content": content}),
    );
    browser.wait_for_texts(LIST_BUTTONS, &["Review…", "Go there"]);
    browser.press_button(".buttons", "Review…");
    browser.wait_for(
        "document.querySelector('.whole .added')?.textContent\
         .endsWith('+<b>a line</b>\\n+the end\\n')",
    );
    assert_eq!(
        browser
            .run("document.querySelector('dialog .go').getBoundingClientRect().top > innerHeight"),
        true
    );
    assert_eq!(
        browser.texts(".grant"),
        ["Allows every use of Write, for the rest of this session."]
    );
    for theme in ["light", "dark"] {
        browser.prefer(&[("prefers-color-scheme", theme)]);
        browser.assert_accessible();
    }
    plugin.withdraw();
    browser.wait_for("!document.querySelector('dialog').open");
}

#[test]
fn a_page_sends_its_key_to_no_other_program_on_the_port_and_loads_no_new_code_unasked() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let mut browser = Browser::paired(&lab);
    let key = browser
        .run("localStorage['pitlane.key']")
        .as_str()
        .unwrap()
        .to_owned();
    let address = sampler.address.clone();
    let port = sampler.port().to_owned();
    browser.run("window.isFirstLoad = true");
    drop(sampler);
    browser.wait_for_texts(".link", &["Disconnected"]);
    // A request that is already on its way cannot be called back; the docs state that limit.
    // Those have ended by the time that a later one has.
    wait_to_see(true, || {
        browser.run("0");
        let errors = &browser.errors;
        errors.iter().any(|error| error.contains("/api/proof"))
    });

    let impostor = TcpListener::bind(address).unwrap();
    let mut heard = String::new();
    while heard.matches("/api/proof").count() < 3 {
        let (mut connection, _) = impostor.accept().unwrap();
        let head = BufReader::new(&connection)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        heard.extend(head);
        let _ = connection
            .write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{}");
    }
    assert!(!heard.contains(&key), "{heard}");
    drop(impostor);

    // Every snapshot now names another build than the page's.
    browser.run("document.querySelector('meta[name=build]').content = 'older'");
    let _sampler = lab.serve_on(&port);
    browser.wait_for_texts(".link", &["Live"]);
    browser.wait_for_texts(".away button", &["Reload"]);
    assert_eq!(browser.run("window.isFirstLoad"), true);
    browser.expect_errors_with("network");
}

#[test]
fn a_phone_pairs_and_answers_through_a_real_caddy_until_it_is_revoked() {
    let lab = Lab::default();
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let site = format!("https://localhost:{port}");
    lab.configure(format!("server: {{public_url: '{site}'}}"));
    lab.turn_answering_on();
    let sampler = lab.serve();
    lab.cli(&["pair"]).succeeded_with("nothing answers at");
    let options =
        "admin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1";
    lab.write(
        "Caddyfile",
        format!(
            "{{\n{options}\n}}\n{site} {{\nreverse_proxy {}\n}}\n",
            sampler.address
        ),
    );
    let _caddy = Running::quietly(lab.uncapped_command(fetched("caddy")).arg("run"));
    wait_for("Caddy's certificate", || {
        let handshake = lab.run(lab.command("openssl").args([
            "s_client",
            "-servername",
            "localhost",
            "-connect",
            &format!("127.0.0.1:{port}"),
        ]));
        handshake.out.contains("BEGIN CERTIFICATE")
    });

    let mut plugin = lab.plugin("app");
    let option = |label| json!({"label": label, "description": "A colour"});
    let questions = json!([
        {"question": "Which one?", "options": [option("Red"), option("Blue")]},
        {
            "question": "Which more?",
            "multiSelect": true,
            "options": [option("Teal"), option("Pink")],
        },
    ]);
    plugin.ask("AskUserQuestion", json!({"questions": questions}));
    let (session, _) = sampler.wait_for_offer();
    let mut phone = Browser::start_with(&lab, &["--ignore-certificate-errors"]);
    phone.resize(360, 740, 2.0);
    let link = lab.invitation(&[])["link"].as_str().unwrap().to_owned();
    assert!(link.starts_with(&site));
    phone.visit(&link);
    phone.wait_for_texts(".link", &["Live"]);
    let manifest = phone.call("Page.getAppManifest", json!({}));
    assert_eq!(manifest["errors"], json!([]));
    assert_eq!(manifest["manifest"]["display"], json!("kStandalone"));

    // As a tap on a push does.
    phone.visit(&format!("{site}/#session={}", session.id));
    phone.click("dialog label", "Blue");
    phone.click("dialog label", "Teal");
    phone.type_into("fieldset + fieldset > input", "Gold");
    phone.assert_accessible();
    phone.press_button("dialog", "Answer");
    assert_eq!(
        plugin.obey()["reply"]["updatedInput"]["answers"],
        json!({"Which one?": "Blue", "Which more?": "Teal, Gold"})
    );

    phone.resize(1280, 800, 1.0);
    phone.wait_for("!document.querySelector('dialog').open");
    phone.click("nav button", "Phone");
    phone.press_button("dialog", "Pair to read only");
    phone.wait_for(&format!(
        "document.querySelector('.pair-link')?.textContent.startsWith('{site}/#pair=') \
         && !!document.querySelector('.qr path')"
    ));
    lab.cli(&["devices", "revoke", "Linux"]).succeeded();
    phone.wait_for_texts(".link, .row, dialog[open]", &["Locked"]);
    phone.expect_errors_with("network");
}
