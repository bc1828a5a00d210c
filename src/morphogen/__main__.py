from morphogen.cli import main

main()
