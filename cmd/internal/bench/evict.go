package bench

import "context"

// Evict drops files from the page cache, as before a cold run. If they may still
// be cached, it says why.
func Evict(ctx context.Context, files []string) (doubt string, err error) {
	state, err := prepareCache(ctx, files, Cold)
	if err != nil {
		return "", err
	}
	return state.doubt(Setup{Cache: Cold}, run{}), nil
}
