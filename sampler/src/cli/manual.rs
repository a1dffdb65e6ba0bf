//! `pitlane man`.

use std::io;

use clap::CommandFactory;

use super::arguments::Arguments;
use super::say;

/// One page, with each command's own help as a section.
pub fn write() -> anyhow::Result<()> {
    let mut command = Arguments::command().disable_help_subcommand(true);
    command.build();
    let (page, out) = (clap_mangen::Man::new(command.clone()), &mut io::stdout());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    say!(".SH COMMANDS")?;
    for subcommand in command
        .get_subcommands_mut()
        .filter(|subcommand| !subcommand.is_hide_set())
    {
        let help = subcommand.render_help().to_string().replace('-', "\\-");
        say!(".SS {}\n.nf\n{help}.fi", subcommand.get_name())?;
    }
    Ok(())
}
