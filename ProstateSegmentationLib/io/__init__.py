"""Every reader and writer of scans, labels and markups."""
