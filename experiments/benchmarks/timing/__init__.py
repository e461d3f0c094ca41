"""The measurements on the manual's performance page. Run them on an otherwise idle machine."""
