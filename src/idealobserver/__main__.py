"""Run the command line as ``python -m idealobserver``."""

from idealobserver.cli.main import main

if __name__ == "__main__":
    main()
