package homecopy

// Give puts a file in one of the copy's scratch directories, or with no content removes it.
func (c *Copy) Give(name string, content []byte) error {
	return c.with(func(s *session) error { return s.writeCopy(name, file{content: content, exists: content != nil}) })
}
