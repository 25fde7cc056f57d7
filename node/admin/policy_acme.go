package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"lintel/cache/tenant"
	"lintel/node/acme"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// decodeACMEPolicy takes null for an empty one. It quotes no value, since one is a secret.
func decodeACMEPolicy(value json.RawMessage, field **pipeline.ACMEPolicy) (problem string) {
	policy, decoder := new(pipeline.ACMEPolicy), json.NewDecoder(bytes.NewReader(value))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(policy); err != nil {
		cause := strings.TrimPrefix(err.Error(), "json: ")
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			cause = strings.TrimSpace(wrong.Field + " cannot be a JSON " + wrong.Value)
		}
		return cause + "; it is an object with directory, email, external_account (key_id and hmac_key), ca and challenges (a list)"
	}
	*field = policy
	return ""
}

// sealACMEPolicy seals the external account's key. For a mask it keeps the one that the cluster has.
func (a *API) sealACMEPolicy(patch *pipeline.PolicyPatch) error {
	external := patch.ACME.External()
	if external == nil {
		return nil
	}
	key, err := a.Vault()
	if err != nil {
		return notReady(err.Error())
	}
	var sealed string
	if external.HMACKey == tenant.Mask {
		var kept *pipeline.ExternalAccount
		if err := a.Cluster.State.Read(func(v raftfsm.View) { kept = v.Policy().ACME.External() }); err != nil {
			return err
		}
		if kept != nil && kept.KeyID == external.KeyID {
			sealed = kept.HMACKey
		} else {
			err = errors.New("is masked, but no key is stored for that key_id; give the key itself")
		}
	} else {
		sealed, err = acme.SealHMACKey(key, external.HMACKey)
	}
	if err != nil {
		return invalid("the policy", tenant.Errors{{Path: "acme.external_account.hmac_key", Line: 1, Message: err.Error()}})
	}
	patch.ACME = patch.ACME.WithHMACKey(sealed)
	return nil
}

func masked(policy pipeline.Policy) pipeline.Policy {
	if policy.ACME.External() != nil {
		policy.ACME = policy.ACME.WithHMACKey(tenant.Mask)
	}
	return policy
}
