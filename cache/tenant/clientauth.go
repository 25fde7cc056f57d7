package tenant

// maxClientRoots keeps their names, which every handshake lists, within what clients take.
const maxClientRoots = 32

// ClientAuth has a tenant's clients asked for a certificate.
type ClientAuth struct {
	// CA is PEM: the authorities of which one must have issued it.
	CA string `json:"ca" tenant:"required"`
	// Mode says whether a client must show a certificate. By default, require.
	Mode string `json:"mode,omitempty"`
}

func (c *ClientAuth) check(r *report, at *place) {
	c.Mode = respell(r, at, "mode", c.Mode, oneOf("require", "optional"))
	roots, err := readCertificates(c.CA, maxClientRoots)
	if err != nil {
		r.fault(at.field("ca"), "%v", err)
	}
	c.CA = writeCertificates(roots)
}

// ClientAuth returns what the document itself asks of clients, or nil.
func (d *Document) ClientAuth() *ClientAuth {
	if d.TLS == nil {
		return nil
	}
	return d.TLS.ClientAuth
}
