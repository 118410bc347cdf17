"""Java and the JVM."""
