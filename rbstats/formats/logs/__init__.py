"""Server logs."""

from rbstats.formats.logs import rails_log

FORMATS = (rails_log.FORMAT,)
