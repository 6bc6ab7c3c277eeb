"""Holds earlier results, so that the gateway need only send how a repeated query's result differs."""
