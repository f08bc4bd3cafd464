from facequorum.cli import main

main()
