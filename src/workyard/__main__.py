"""The `workyard` command. It checks for the command line's libraries before it imports them."""

import sys

from workyard.schemas.errors import ConfigurationError
from workyard.schemas.extras import require


def main() -> None:
    try:
        require("The command line", "cli")
    except ConfigurationError as error:
        print(error.message, file=sys.stderr)
        sys.exit(2)
    from workyard import cli

    cli.main()


if __name__ == "__main__":
    main()
