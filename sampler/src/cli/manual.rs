//! `pitlane man`.

use std::io;

use clap::CommandFactory;

use super::arguments::Arguments;
use super::output::say;

/// Prints one page, with each command's own help as a section.
pub fn write() -> anyhow::Result<()> {
    let mut command = Arguments::command().disable_help_subcommand(true);
    command.build();
    let page = clap_mangen::Man::new(command.clone());
    let out = &mut io::stdout();
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    say!(".SH COMMANDS")?;
    for subcommand in command.get_subcommands_mut() {
        if subcommand.is_hide_set() {
            continue;
        }
        let help = subcommand.render_help().to_string().replace('-', "\\-");
        say!(".SS {}\n.nf\n{help}.fi", subcommand.get_name())?;
    }
    Ok(())
}
