"""Uses a sandbox and a managed cluster while processes are killed and frozen, and checks what is left."""
