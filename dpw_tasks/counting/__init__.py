"""Place rows in windows, bin their values, and count. Everything made here is private."""
