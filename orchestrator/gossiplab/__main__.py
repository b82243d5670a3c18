from gossiplab.cli.app import main

main()
