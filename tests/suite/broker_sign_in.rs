//! Each way of signing in to a real NATS server.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use nkeys::KeyPair;
use pitlane_tests::broker::{ANY_PORT, Broker};
use pitlane_tests::lab::Lab;
use serde_json::{Value, json};

/// Two hosts share a board with the `right` settings. The `wrong` ones give a problem that has the
/// `cause`.
fn assert_signs_in(server: &str, right: &str, wrong: &str, cause: &str) {
    let broker = Broker::with_settings(&format!("jetstream {{}}\n{server}"), ANY_PORT);
    let [here, there] = [(); 2].map(|()| Lab::default());
    let configure = |lab: &Lab, name: &str, sign_in: &str| {
        let url = broker.url();
        lab.configure(format!("nats: {{url: '{url}', name: {name}, {sign_in}}}"))
    };
    configure(&there, "there", right);
    configure(&here, "here", wrong);
    let _claude = there.claude("app");
    let _other = there.serve();
    let sampler = here.serve();
    let refused = sampler.wait_for_problem(cause);
    assert_eq!(refused.sessions, []);

    configure(&here, "here", right);
    sampler.wait_for_session("the other's session", |session| session.host == "there");
    sampler.wait_for_no_problem();
    assert!(!here.read_state("pitlane.log").contains("secret"));
}

#[test]
fn with_a_token() {
    assert_signs_in(
        "authorization { token: secret-token }",
        "token: secret-token",
        "token: secret-mistake",
        "authorization",
    );
}

/// Makes `NAME.pem` and `NAME.key`. With no `issuer` it is an authority's.
fn make_certificate(lab: &Lab, name: &str, issuer: Option<&str>) {
    let mut line = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
         -subj /CN={name} -keyout {name}.key -out {name}.pem"
    );
    if let Some(issuer) = issuer {
        line += &format!(
            " -CA {issuer}.pem -CAkey {issuer}.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        );
    }
    lab.run(lab.command("openssl").args(line.split_whitespace()))
        .succeeded();
}

#[test]
fn with_tls_and_a_client_certificate() {
    let keys = Lab::default();
    make_certificate(&keys, "authority", None);
    make_certificate(&keys, "stranger", None);
    make_certificate(&keys, "server", Some("authority"));
    make_certificate(&keys, "client", Some("authority"));
    let folder = keys.home.display();
    let server = format!("cert_file: '{folder}/server.pem', key_file: '{folder}/server.key'");
    let trusting = |authority: &str| format!("ca_file: '{folder}/{authority}.pem'");
    let trust = trusting("authority");
    assert_signs_in(
        &format!("tls {{ {server} }}"),
        &trust,
        &trusting("stranger"),
        "certificate",
    );
    assert_signs_in(
        &format!("tls {{ {server}, {trust}, verify: true }}"),
        &format!("{trust}, cert_file: '{folder}/client.pem', key_file: '{folder}/client.key'"),
        &trust,
        "NATS",
    );
}

/// The claims of `subject`, signed by `issuer`.
fn jwt(issuer: &KeyPair, subject: &KeyPair, mut nats: Value) -> String {
    let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
    nats["version"] = 2.into();
    let claims =
        json!({"iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": nats});
    let header = json!({"typ": "JWT", "alg": "ed25519-nkey"});
    let signed = [header, claims].map(|part| encode(part.to_string().as_bytes()));
    let signed = signed.join(".");
    format!(
        "{signed}.{}",
        encode(&issuer.sign(signed.as_bytes()).unwrap())
    )
}

/// The settings that name a new user's `.creds` file.
fn credentials(lab: &Lab, account: &KeyPair, line_end: &str) -> String {
    let user = KeyPair::new_user();
    let claims = json!({"type": "user", "subs": -1, "data": -1, "payload": -1});
    let text = format!(
        "-----BEGIN NATS USER JWT-----\n{}\n------END NATS USER JWT------\n\n\
         -----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------\n",
        jwt(account, &user, claims),
        user.seed().unwrap()
    );
    let name = format!("{}.creds", user.public_key());
    let path = lab.write(name, text.replace('\n', line_end));
    format!("credentials_file: '{}'", path.display())
}

#[test]
fn with_a_creds_file() {
    let operator = KeyPair::new_operator();
    let [system, team, stranger] = [(); 3].map(|()| KeyPair::new_account());
    let limits = json!({
        "subs": -1,
        "conn": -1,
        "data": -1,
        "payload": -1,
        "mem_storage": -1,
        "streams": -1,
        "consumer": -1,
    });
    let server = format!(
        "operator: {}\nsystem_account: {system_key}\nresolver: MEMORY\n\
         resolver_preload {{ {system_key}: {}, {}: {} }}",
        jwt(&operator, &operator, json!({"type": "operator"})),
        jwt(&operator, &system, json!({"type": "account"})),
        team.public_key(),
        jwt(
            &operator,
            &team,
            json!({"type": "account", "limits": limits})
        ),
        system_key = system.public_key(),
    );
    let keys = Lab::default();
    assert_signs_in(
        &server,
        &credentials(&keys, &team, "\r\n"),
        &credentials(&keys, &stranger, "\n"),
        "authorization",
    );
}
