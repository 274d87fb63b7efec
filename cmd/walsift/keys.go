package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/secrets"
)

// keyFlags declares the options that open encrypted WAL. None takes a secret itself, since
// any user can see a command line.
func keyFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "passphrase-file", Usage: "decrypt with the passphrase in `FILE`: a pgBackRest repository's, or an OpenPGP key's"},
		&cli.StringSliceFlag{Name: "key-file", Usage: "decrypt with the key in `FILE`: an exported OpenPGP secret key, or WAL-G's libsodium key"},
	}
}

// secretsOf reads the secrets once, since a file may be a pipe. A flag takes the place of
// the variables of its kind.
func secretsOf(c *cli.Context) (secrets.Set, error) {
	inv := invocationOf(c)
	if inv.secrets != nil {
		return *inv.secrets, nil
	}
	set, problems := secrets.FromEnvironment()
	for _, flag := range []struct {
		name string
		read func(string) ([]byte, error)
		into *[][]byte
	}{{"passphrase-file", secrets.ReadPassphrase, &set.Passphrases}, {"key-file", secrets.ReadKey, &set.Keys}} {
		if c.IsSet(flag.name) {
			*flag.into = nil
		}
		for _, path := range c.StringSlice(flag.name) {
			secret, err := flag.read(path)
			if err != nil {
				return set, fmt.Errorf("--%s: %w", flag.name, err)
			}
			*flag.into = append(*flag.into, secret)
		}
	}
	if !c.IsSet("key-file") {
		for _, err := range problems {
			note(c, "%v", err)
		}
	}
	inv.secrets = &set
	return set, nil
}
