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
	return Dial(ctx, service, address, p.Cluster(), node)
}

// Dial is Port.Dial for a process that has no port of its own.
func Dial(ctx context.Context, service Service, address, cluster, node string) (net.Conn, error) {
	conn, _, err := greet(ctx, address, service, cluster, node)
	return conn, err
}

// ClusterAt asks the node at an address for the id of its cluster.
func ClusterAt(ctx context.Context, address string) (string, error) {
	conn, cluster, err := greet(ctx, address, hello, "", "")
	if err != nil {
		return "", err
	}
	return cluster, conn.Close()
}

func greet(ctx context.Context, address string, service Service, cluster, node string) (net.Conn, string, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, "", err
	}
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	fmt.Fprintln(conn, protocol, service, cmp.Or(cluster, anyone), cmp.Or(node, anyone))
	word, rest, _ := strings.Cut(readLine(conn), " ")
	switch inTime := keep(); {
	case !inTime:
		err = errors.New("it took the connection, but did not answer")
	case word == "OK":
		return conn, rest, nil
	case word == "NO":
		err = errors.New(rest)
	case strings.HasPrefix(word, "HTTP/"):
		err = errors.New("that port speaks HTTP; the one to join is the node's --cluster address")
	default:
		err = errors.New("what listens there is not a Lintel cluster port")
	}
	conn.Close()
	return nil, "", err
}

// answer replies to a greeting, and returns the service to pass the connection to, if any.
func (p *Port) answer(conn net.Conn) *listener {
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout))
	defer func() { _ = conn.SetDeadline(time.Time{}) }()

	words, cluster := strings.Fields(readLine(conn)), p.Cluster()
	refusal := ""
	switch {
	case len(words) != 4 || words[0] != protocol:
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

// readLine returns "" for a line that is cut off or too long.
func readLine(conn net.Conn) string {
	line, err := bufio.NewReaderSize(conn, maxLine).ReadSlice('\n')
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(line))
}
