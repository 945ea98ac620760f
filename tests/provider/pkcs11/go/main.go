// server MODULE LABEL CHAIN ADDRESS: a TLS server that echoes, with a key from crypto11.
package main

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"os"

	"github.com/ThalesIgnite/crypto11"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	token := must(crypto11.Configure(&crypto11.Config{Path: os.Args[1], TokenLabel: "Hermes"}))
	identity := tls.Certificate{PrivateKey: must(token.FindKeyPair(nil, []byte(os.Args[2])))}
	for block, rest := pem.Decode(must(os.ReadFile(os.Args[3]))); block != nil; block, rest = pem.Decode(rest) {
		identity.Certificate = append(identity.Certificate, block.Bytes)
	}

	listener := must(tls.Listen("tcp", os.Args[4], &tls.Config{Certificates: []tls.Certificate{identity}}))
	for {
		visitor := must(listener.Accept())
		go func() {
			defer visitor.Close()
			if _, err := io.Copy(visitor, visitor); err != nil {
				log.Print(err)
			}
		}()
	}
}
