package derive

import (
	"go/ast"
	"go/types"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"lintel/pipeline"
	"lintel/raftfsm"
)

type problem struct {
	status  int
	meaning string
}

// problems has every code. An operation may give one the status 503, as in "503:leaving".
var problems = map[string]problem{
	"invalid_parameter":     {400, "A query parameter is unknown, repeated or malformed."},
	"invalid_host":          {400, "That is no host name or IP address."},
	"incomplete_body":       {400, "The body was cut off, and nothing was stored."},
	"unauthorized":          {401, "The token is missing, unknown, revoked or expired."},
	"forbidden":             {403, "The token's role is too low."},
	"out_of_scope":          {403, "It concerns something outside the token's scope."},
	"forbidden_host":        {403, "A node without a token answers only to localhost or an IP address as Host."},
	"forbidden_origin":      {403, "A node without a token takes no writes from other sites' pages."},
	"forbidden_proxy":       {403, "The request came through a Lintel proxy."},
	"not_found":             {404, "There is no such thing."},
	"method_not_allowed":    {405, "The path does not take that method."},
	"host_taken":            {409, "Another tenant has one of the hosts."},
	"name_taken":            {409, "The name is in use."},
	"too_many_tokens":       {409, "There is no room for another token."},
	"too_many_blocks":       {409, "There is no room for another block."},
	"in_use":                {409, "Something still uses it."},
	"file_gone":             {409, "That revision's file is no longer kept."},
	"datasets_full":         {409, "There is no room for the file."},
	"unknown_reference":     {409, "It names a shared thing that does not exist."},
	"frozen":                {409, "The policy refuses new changes."},
	"stale_base":            {409, "What the change rests on has changed meanwhile. Send it again."},
	"entangled":             {409, "It must wait for another rollout, with which it shares hosts."},
	"confirmation_required": {409, "It would do so much that it needs `confirm`."},
	"no_earlier_revision":   {409, "No other revision ever passed its rollout."},
	"rollout_ended":         {409, "The rollout is already over."},
	"import_expired":        {409, "The upload stalled for so long that its parts were dropped."},
	"quarantine_full":       {409, "There is no room for another order."},
	"older_members":         {409, "Some nodes run a build that is too old for this."},
	"member_down":           {409, "It needs a node that is not alive."},
	"upgrade_running":       {409, "Another upgrade has not ended."},
	"upgrade_ended":         {409, "The upgrade is already over."},
	"no_secret":             {409, "The cluster has no secret to rotate."},
	"rotating":              {409, "A rotation to another secret has not ended."},
	"rolled_back":           {409, "The rollout that was waited for failed, and is in `rollout`."},
	"superseded":            {409, "A later change took over the rollout that was waited for, which is in `rollout`."},
	"last_node":             {409, "No other node could take its place."},
	"leaving":               {409, "The node is being removed."},
	"quorum_at_risk":        {409, "Too few voters would be alive without it."},
	"witness":               {409, "The node is a witness, which serves no tenants."},
	"recipient_required":    {409, "The backup would hold secrets, and there is no key to encrypt it to."},
	"no_backup_directory":   {409, "The policy names no directory for backups."},
	"precondition_failed":   {412, "If-Match or If-None-Match does not hold."},
	"too_large":             {413, "The body is over its limit, and nothing was stored."},
	"invalid_document":      {422, "The body has mistakes, which `errors` lists."},
	"invalid_name":          {422, "Nothing can have that name."},
	"breaks_tenants":        {422, "Some tenants that use it would no longer be valid."},
	"invalid_backup":        {422, "The file is no backup, or is damaged."},
	"encrypted_backup":      {422, "The file must be decrypted first, as `lintel restore` does."},
	"internal":              {500, "The node failed."},
	"backup_failed":         {500, "The backup could not be written."},
	"rebuild_failed":        {500, "The cache could not be rebuilt. Traffic is still served."},
	"no_quorum":             {503, "The cluster has no leader. Traffic is still served."},
	"busy":                  {503, "The node cannot answer now. Try again."},
	"not_ready":             {503, "The node has not yet started or caught up, or is drained."},
	"node_unavailable":      {503, "The node that knows does not answer."},
	"stopping":              {503, "The node is stopping. Ask another."},
}

// The codes that come with a kind of route, and need no mention by its operation.
const (
	ofAnyRoute = "invalid_parameter forbidden_proxy internal busy stopping"
	ofClosed   = "unauthorized forbidden out_of_scope forbidden_host forbidden_origin not_ready"
	ofNamed    = "not_found"
	ofBodies   = "incomplete_body too_large invalid_document"
	ofWrites   = "no_quorum older_members"
	ofChanges  = "frozen stale_base entangled host_taken unknown_reference in_use rolled_back superseded"
)

// unpublished are refusals that go to a joining node, or that the API turns into invalid_document.
var unpublished = []raftfsm.Code{raftfsm.Removed, raftfsm.OtherPool, raftfsm.BuildTooOld, raftfsm.Repeated, raftfsm.UnknownHost}

// checkProblems holds the table to the codes in the source, and to those that the operations name.
func (s *source) checkProblems(named map[string]bool) {
	given := slices.DeleteFunc(s.constants(reflect.TypeFor[raftfsm.Code]()), func(code string) bool { return slices.Contains(unpublished, raftfsm.Code(code)) })
	given = append(given, string(pipeline.RolledBack), string(pipeline.Superseded))
	inspect(s, adminPackage, func(call *ast.CallExpr) {
		if types.ExprString(call.Fun) != "fail" {
			return
		}
		if code, ok := stringIn(call.Args[1]); ok {
			given = append(given, code)
		}
	})
	for _, code := range given {
		if problems[code].meaning == "" {
			s.fault("the problem code %s needs a line in node/schema/derive/problems.go", code)
		}
	}
	for _, code := range slices.Sorted(maps.Keys(problems)) {
		if !slices.Contains(given, code) || !named[code] && problems[code].status != http.StatusMethodNotAllowed { // that one is for what is no operation
			s.fault("the problem code %s is described, but no handler gives it or no operation names it", code)
		}
	}
}

// byStatus sorts codes, each of which is "CODE" or "503:CODE".
func (s *source) byStatus(codes []string) map[int][]string {
	sorted := map[int][]string{}
	for _, written := range codes {
		code, unavailable := strings.CutPrefix(written, "503:")
		p, known := problems[code]
		if !known {
			s.fault("an operation names the unknown problem code %s", code)
		}
		if unavailable {
			p.status = http.StatusServiceUnavailable
		}
		if !slices.Contains(sorted[p.status], code) {
			sorted[p.status] = append(sorted[p.status], code)
		}
	}
	return sorted
}
