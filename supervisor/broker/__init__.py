"""An agent's only way to Claude: it holds the real key, and keeps spend under the cap."""
