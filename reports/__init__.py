"""A bundle as a regression test, a bug report, JUnit or annotations."""
