//! What each service manager is given. Paths and values are escaped for it.

pub const LABEL: &str = "dev.pitlane.sampler";

pub struct Definition {
    pub program: String,
    /// What the sampler must see as the user's shell does: a service starts with little.
    pub variables: Vec<(String, String)>,
}

impl Definition {
    pub fn systemd_unit(&self) -> String {
        let quote = |text: &str| {
            format!(
                "\"{}\"",
                text.replace('\\', "\\\\")
                    .replace('"', "\\\"")
                    .replace('%', "%%")
                    .replace('\n', "\\n")
            )
        };
        let variables: String = self
            .variables
            .iter()
            .map(|(name, value)| format!("Environment={}\n", quote(&format!("{name}={value}"))))
            .collect();
        // `ExecStart` refuses some characters in a program's path, and takes any in an argument.
        let is_plain = !self.program.contains(['"', '\'', '\\', '$', '*', '?', '[']);
        let command = if is_plain {
            quote(&self.program)
        } else {
            format!("/usr/bin/env {}", quote(&self.program).replace('$', "$$"))
        };
        format!(
            "[Unit]\nDescription=Pitlane, a monitor of coding agents\nStartLimitIntervalSec=0\n\n\
             [Service]\nExecStart={command} serve\nRestart=on-failure\nRestartSec=3\n{variables}\n\
             [Install]\nWantedBy=default.target\n"
        )
    }

    pub fn launchd_plist(&self) -> String {
        let variables: String = self
            .variables
            .iter()
            .map(|(name, value)| {
                format!(
                    "    <key>{}</key><string>{}</string>\n",
                    xml(name),
                    xml(value)
                )
            })
            .collect();
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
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
"#,
            program = xml(&self.program)
        )
    }

    /// A task gets the user's own variables. The scheduler restarts no program that crashes, so a
    /// supervisor does, and `conhost --headless` keeps a console window from opening.
    pub fn windows_task(&self, user: &str) -> String {
        format!(
            r#"<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="User"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType><RunLevel>LeastPrivilege</RunLevel></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
  </Settings>
  <Actions Context="User">
    <Exec><Command>conhost.exe</Command><Arguments>--headless "{program}" service supervise</Arguments></Exec>
  </Actions>
</Task>
"#,
            user = xml(user),
            program = xml(&self.program)
        )
    }
}

fn xml(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn awkward(program: &str) -> Definition {
        Definition {
            program: program.into(),
            variables: vec![("PATH".into(), "/a <b> & 100%".into())],
        }
    }

    #[test]
    fn the_plist_parses_and_keeps_awkward_paths_whole() {
        let plist = plist::Value::from_reader_xml(
            awkward("/My Tools/R&D/pitlane").launchd_plist().as_bytes(),
        )
        .unwrap();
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
        let task = awkward(r"C:\R&D Tools\pitlane.exe").windows_task(r"PC\R&D");
        let document = roxmltree::Document::parse(&task).unwrap();
        let text = |name| {
            document
                .descendants()
                .find(|node| node.has_tag_name(name))
                .unwrap()
                .text()
                .unwrap()
        };
        assert_eq!(
            text("Arguments"),
            r#"--headless "C:\R&D Tools\pitlane.exe" service supervise"#
        );
        assert_eq!(text("UserId"), r"PC\R&D");
    }
}
