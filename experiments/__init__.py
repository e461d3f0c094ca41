"""The experiment runner: the chapter's protocol, a result store and a report."""
