from lastcall.cli import main

main()
