"""The server's side of the Nimbus plug-in: shadow and managed clusters."""
