package router

import "strings"

type route struct {
	name    string
	pattern []string
}

func (r route) params(segments []string) map[string]string {
	params := map[string]string{}
	for i, segment := range r.pattern {
		switch segment[0] {
		case ':':
			params[segment[1:]] = segments[i]
		case '*':
			params[segment[1:]] = strings.Join(segments[i:], "/")
		}
	}
	return params
}

type node struct {
	static map[string]*node
	param  *node
	rest   *node
	routes map[string]route
}

func newNode() *node {
	return &node{static: map[string]*node{}, routes: map[string]route{}}
}

func (n *node) child(segment string) *node {
	switch segment[0] {
	case ':':
		if n.param == nil {
			n.param = newNode()
		}
		return n.param
	case '*':
		if n.rest == nil {
			n.rest = newNode()
		}
		return n.rest
	}
	if n.static[segment] == nil {
		n.static[segment] = newNode()
	}
	return n.static[segment]
}

// find returns every node that matches, the most specific first.
func (n *node) find(segments []string) []*node {
	if n == nil {
		return nil
	}
	if len(segments) == 0 {
		return []*node{n}
	}
	found := append(n.static[segments[0]].find(segments[1:]), n.param.find(segments[1:])...)
	return append(found, n.rest.find(nil)...)
}
