"""Types, argument checks, errors, notes, threads and wording, for every other package."""
