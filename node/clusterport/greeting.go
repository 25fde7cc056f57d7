package clusterport

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"lintel/node/keyring"
)

// The greeting is one line each way, with "-" for a node or cluster that the
// caller does not care about:
//
//	→ LINTEL/1 SERVICE CLUSTER NODE
//	← OK CLUSTER   or   NO REASON
//
// Each side then waits for the other, so neither can read past the line.
const (
	protocol        = "LINTEL/1"
	anyone          = "-"
	maxLine         = 256
	greetingTimeout = 3 * time.Second
)

// Dial connects to a service of a node of this cluster. If node is not empty,
// it must be that very node.
func (p *Port) Dial(ctx context.Context, service Service, address, node string) (net.Conn, error) {
	conn, _, err := greet(ctx, p.Keys(), address, service, p.Cluster(), node)
	return conn, err
}

// Dial is Port.Dial for a process that has neither a port nor the secret. Where
// there is a secret, it reaches only Spill.
func Dial(ctx context.Context, service Service, address, cluster, node string) (net.Conn, error) {
	conn, _, err := greet(ctx, nil, address, service, cluster, node)
	return conn, err
}

// ClusterAt asks the node at an address for the id of its cluster. keys is nil without a secret.
func ClusterAt(ctx context.Context, keys *keyring.Ring, address string) (string, error) {
	conn, cluster, err := greet(ctx, keys, address, hello, "", "")
	if err != nil {
		return "", err
	}
	return cluster, conn.Close()
}

func greet(ctx context.Context, keys *keyring.Ring, address string, service Service, cluster, node string) (net.Conn, string, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, "", err
	}
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	conn := raw
	if keys != nil {
		var inner net.Conn
		if inner, err = offerKeys(raw, keys); err == nil {
			conn = inner
		}
	}
	if err == nil {
		cluster, err = ask(conn, service, cluster, node)
	}
	if inTime := keep(); !inTime {
		err = errors.New("it took the connection, but did not answer")
	}
	if err != nil {
		conn.Close()
		return nil, "", err
	}
	return conn, cluster, nil
}

// ask sends a line, and returns what follows the OK.
func ask(conn net.Conn, service Service, first, second string) (string, error) {
	fmt.Fprintln(conn, protocol, service, cmp.Or(first, anyone), cmp.Or(second, anyone))
	switch word, rest, _ := strings.Cut(readLine(conn), " "); {
	case word == "OK":
		return rest, nil
	case word == "NO":
		return "", errors.New(rest)
	case strings.HasPrefix(word, "HTTP/"):
		return "", errors.New("that port speaks HTTP; the one to join is the node's --cluster address")
	}
	return "", errors.New("what listens there is not a Lintel cluster port")
}

// answer replies to a greeting, and passes the connection to its service or closes it.
func (p *Port) answer(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout))
	words := readGreeting(conn)
	// In this order: a port that has a cluster has its keys.
	cluster, g := p.Cluster(), p.guard.Load()
	switch {
	case words == nil || cluster == "":
	case Service(words[1]) == secured:
		inner := g.acceptKeys(conn, words[2:])
		if inner == nil {
			conn.Close()
			return
		}
		if conn, words = inner, readGreeting(inner); words != nil && Service(words[1]) == Spill {
			words = nil // it must be a bare socket, to be handed on
		}
	case g.keys != nil && Service(words[1]) != Spill:
		g.refuse(conn, missingSecret, "it has no cluster secret")
		conn.Close()
		return
	}
	service := p.reply(conn, words, cluster)
	_ = conn.SetDeadline(time.Time{})
	if service == nil || !service.offer(conn) {
		conn.Close()
	}
}

// reply returns the service to pass the connection to, if any.
func (p *Port) reply(conn net.Conn, words []string, cluster string) *listener {
	refusal := ""
	switch {
	case words == nil:
		refusal = "this is a Lintel cluster port, which speaks " + protocol
	case cluster == "":
		refusal = "that node has not joined a cluster yet"
	case Service(words[1]) == hello:
	case words[2] != cluster:
		refusal = "that node belongs to another cluster"
	case words[3] != anyone && words[3] != p.node:
		refusal = "another node has that address now"
	case p.services[Service(words[1])] == nil:
		refusal = "that node has no such service"
	}
	if refusal != "" {
		fmt.Fprintln(conn, "NO", refusal)
		return nil
	}
	fmt.Fprintln(conn, "OK", cluster)
	return p.services[Service(words[1])]
}

// readGreeting returns a greeting's four words, or nil for any other line.
func readGreeting(conn net.Conn) []string {
	if words := strings.Fields(readLine(conn)); len(words) == 4 && words[0] == protocol {
		return words
	}
	return nil
}

// readLine returns "" for a line that is cut off or too long.
func readLine(conn net.Conn) string {
	line, err := bufio.NewReaderSize(conn, maxLine).ReadSlice('\n')
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(line))
}
