"""Workers as pods of a cluster, of which this machine reaches only the API server."""
