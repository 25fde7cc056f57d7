// Package httpcache is a shared HTTP cache, as RFC 9111 has it. It decides what may be stored and for
// how long, and answers from what is. Package shelf holds the bytes, and package purge says which are void.
//
// A resource has one record: its object, or an index of its variants. An object of more than one part
// has a record for each, named by a random id, so that the parts of two versions cannot meet.
//
// A Visit is one request's use of the cache, and belongs to that request's goroutine. Visits meet only
// on the shelf, where one may wait for another's claim, but never without bound.
//
// Storage never fails a request: what cannot be read is a miss, and what cannot be written is not kept.
// Only a reply that has begun, and whose next part is neither stored nor to be had, is cut short.
package httpcache
