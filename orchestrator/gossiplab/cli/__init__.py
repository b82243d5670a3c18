"""The `gossiplab` command: `app` assembles it, and the other modules hold its subcommands."""
