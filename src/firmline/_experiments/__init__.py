"""The papers' experiments. Nothing but the command line imports them."""
