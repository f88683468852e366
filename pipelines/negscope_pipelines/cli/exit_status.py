"""The exit statuses that every command shares. 0 is success."""

EXIT_FAILURE = 1
EXIT_USAGE_ERROR = 2
EXIT_RECORDS_REJECTED = 3
