"""The `gossiplab` command: `app` assembles it, and each other module holds a subcommand."""
