// Package e2e tests the walsift program from outside: against the results that
// real PostgreSQL gave for the fixtures and, where they are installed, against
// real servers and tools.
package e2e
