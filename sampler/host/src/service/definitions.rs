//! What each service manager is given. Paths and values are escaped for it.

use pitlane_core::text::escape_xml;

pub const LAUNCHD_LABEL: &str = "dev.pitlane.sampler";

const PLIST_DOCTYPE: &str = "<!DOCTYPE plist PUBLIC \"-//Apple//DTD PLIST 1.0//EN\" \
                             \"http://www.apple.com/DTDs/PropertyList-1.0.dtd\">";

pub struct Definition {
    pub program: String,
    /// The name and value of each variable that the sampler must see as the user's shell does.
    /// They are listed because a service starts with very few.
    pub variables: Vec<(String, String)>,
}

impl Definition {
    pub fn systemd_unit(&self) -> String {
        let mut variables = String::new();
        for (name, value) in &self.variables {
            let assignment = quote_for_systemd(&format!("{name}={value}"));
            variables += &format!("Environment={assignment}\n");
        }
        let command = self.systemd_command();
        format!(
            "[Unit]\n\
             Description=Pitlane, a monitor of coding agents\n\
             StartLimitIntervalSec=0\n\
             \n\
             [Service]\n\
             ExecStart={command} serve\n\
             Restart=on-failure\n\
             RestartSec=3\n\
             {variables}\n\
             [Install]\n\
             WantedBy=default.target\n"
        )
    }

    /// `ExecStart` refuses some characters in a program's path but takes any in an argument, so a
    /// path that has one is given to `env`.
    fn systemd_command(&self) -> String {
        let program = quote_for_systemd(&self.program);
        if self.program.contains(['"', '\'', '\\', '$', '*', '?', '[']) {
            format!("/usr/bin/env {}", program.replace('$', "$$"))
        } else {
            program
        }
    }

    pub fn launchd_plist(&self) -> String {
        let program = escape_xml(&self.program);
        let mut variables = String::new();
        for (name, value) in &self.variables {
            let name = escape_xml(name);
            let value = escape_xml(value);
            variables += &format!("    <key>{name}</key><string>{value}</string>\n");
        }
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
{PLIST_DOCTYPE}
<plist version="1.0">
<dict>
  <key>Label</key><string>{LAUNCHD_LABEL}</string>
  <key>ProgramArguments</key><array><string>{program}</string><string>serve</string></array>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>LimitLoadToSessionType</key><string>Aqua</string>
  <key>ProcessType</key><string>Interactive</string>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
</dict>
</plist>
"#
        )
    }

    /// No variables are listed, because a task gets the user's own.
    pub fn windows_task(&self, user: &str) -> String {
        let user = escape_xml(user);
        let program = escape_xml(&self.program);
        let principal = format!(
            "<UserId>{user}</UserId>\
             <LogonType>InteractiveToken</LogonType>\
             <RunLevel>LeastPrivilege</RunLevel>"
        );
        // The scheduler does not restart a program that crashes, so `service supervise` does.
        // `conhost --headless` keeps a console window from opening.
        let arguments = format!("--headless \"{program}\" service supervise");
        format!(
            r#"<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="User">{principal}</Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
  </Settings>
  <Actions Context="User">
    <Exec><Command>conhost.exe</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"#
        )
    }
}

fn quote_for_systemd(text: &str) -> String {
    let escaped = text
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('%', "%%")
        .replace('\n', "\\n");
    format!("\"{escaped}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn awkward_definition(program: &str) -> Definition {
        Definition {
            program: program.into(),
            variables: vec![("PATH".into(), "/a <b> & 100%".into())],
        }
    }

    #[test]
    fn the_plist_parses_and_keeps_awkward_paths_whole() {
        let text = awkward_definition("/My Tools/R&D/pitlane").launchd_plist();
        let plist = plist::Value::from_reader_xml(text.as_bytes()).unwrap();
        let job = plist.as_dictionary().unwrap();
        assert_eq!(
            job["ProgramArguments"],
            vec!["/My Tools/R&D/pitlane".into(), "serve".into()].into()
        );
        assert_eq!(
            job["EnvironmentVariables"].as_dictionary().unwrap()["PATH"],
            "/a <b> & 100%".into()
        );
        assert_eq!(
            job["KeepAlive"].as_dictionary().unwrap()["SuccessfulExit"],
            false.into()
        );
    }

    #[test]
    fn the_task_parses_and_quotes_its_program() {
        let task = awkward_definition(r"C:\R&D Tools\pitlane.exe").windows_task(r"PC\R&D");
        let document = roxmltree::Document::parse(&task).unwrap();
        let text_of = |tag| {
            let element = document.descendants().find(|node| node.has_tag_name(tag));
            element.unwrap().text().unwrap()
        };
        assert_eq!(
            text_of("Arguments"),
            r#"--headless "C:\R&D Tools\pitlane.exe" service supervise"#
        );
        assert_eq!(text_of("UserId"), r"PC\R&D");
    }
}
