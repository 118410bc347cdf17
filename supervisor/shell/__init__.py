"""What the agents' shell tools are made of. The loop puts them together for each role."""
