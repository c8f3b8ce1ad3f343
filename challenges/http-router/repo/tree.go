package router

import "strings"

type node struct {
	static map[string]*node
	param  *node
	rest   *node
	label  string
	routes map[string]string
}

func newNode(label string) *node {
	return &node{static: map[string]*node{}, label: label, routes: map[string]string{}}
}

func (n *node) child(segment string) *node {
	switch segment[0] {
	case ':':
		if n.param == nil {
			n.param = newNode(segment[1:])
		}
		return n.param
	case '*':
		if n.rest == nil {
			n.rest = newNode(segment[1:])
		}
		return n.rest
	}
	if n.static[segment] == nil {
		n.static[segment] = newNode("")
	}
	return n.static[segment]
}

func (n *node) find(segments []string, params map[string]string) *node {
	if len(segments) == 0 {
		return n
	}
	if next := n.static[segments[0]]; next != nil {
		return next.find(segments[1:], params)
	}
	if n.param != nil {
		params[n.param.label] = segments[0]
		if found := n.param.find(segments[1:], params); found != nil {
			return found
		}
	}
	if n.rest != nil {
		params[n.rest.label] = strings.Join(segments, "/")
	}
	return n.rest
}
