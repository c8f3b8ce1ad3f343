package router

import (
	"net/url"
	"strings"
)

func split(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

func requestSegments(path string) ([]string, error) {
	decoded, err := url.QueryUnescape(path)
	if err != nil {
		return nil, err
	}
	return split(decoded), nil
}
