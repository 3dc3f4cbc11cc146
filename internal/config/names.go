package config

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

func checkName(name string) error {
	switch {
	case name == "" || len(name) > 128:
		return errors.New("a name is 1 to 128 bytes long")
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsPrint(c) }):
		return errors.New("a name has only printable characters")
	case name != strings.TrimSpace(name) || name == "." || name == "..":
		return errors.New("a name has no space at either end, and is not . or two of them")
	}
	return nil
}

// CheckMutexName keeps SINGLETOND_MUTEX_TOKENS easy to take apart.
func CheckMutexName(name string) error {
	if strings.ContainsAny(name, " ,=") {
		return errors.New("a mutex's name has no space, comma or equals sign; for several, write a list")
	}
	return checkName(name)
}
