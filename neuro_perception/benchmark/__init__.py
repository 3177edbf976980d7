"""Speed, beside other runtimes in the same run."""
