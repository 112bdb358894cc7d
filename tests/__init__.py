"""A regular package, or the `tests` package that Pgx installs would hide this one."""
