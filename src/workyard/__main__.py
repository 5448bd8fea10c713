from workyard.cli import main

main()
