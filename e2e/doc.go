// Package e2e tests the real binary against real servers, and under faults.
package e2e
