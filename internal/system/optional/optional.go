// Package optional reads the lists that a struct holds through a pointer, so that the struct can be compared.
package optional

// List returns the list, or none if the pointer is nil.
func List[T any](list *[]T) []T {
	if list == nil {
		return nil
	}
	return *list
}
