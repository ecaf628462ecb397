"""A run rendered for people and for CI: HTML, JUnit XML, Markdown and the terminal's words."""
