"""A worker that replaced another counts as restarting until it is seen to work.

`marking` notes each one as Nimbus reports it, and `watching` looks for signs that it works.
"""
