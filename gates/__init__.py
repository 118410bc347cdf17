"""The gate's rules and decisions: data in, data out."""
