"""The web app: a REST API over the workflows, and one page that uses it."""
