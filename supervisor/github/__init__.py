"""The loop as a GitHub Action: from an event to a pull request."""
