package scan

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentctl/broker/scan/scantest"
)

var cleanHistory = strings.Repeat("nothing to see here. ", worthSharing/20)

func TestHistoryThatWasCleanIsNotSearchedAgain(t *testing.T) {
	s := fullSession(t)
	send(t, s, quoted(cleanHistory))
	if left := s.newPieces([]byte(quoted(cleanHistory+"one more turn")), true); len(left) > 2 {
		t.Errorf("%d pieces would be searched", len(left))
	}
}

func TestASecretIsFoundWhereverACleanHistoryChanges(t *testing.T) {
	s, secrets := fullSession(t), []string{scantest.Secret("GitHubToken"), scantest.Secret("JWT"), heldValue}
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.SampledFrom(secrets).Draw(t, "secret")
		at := rapid.IntRange(1, worthSharing/pieceSize).Draw(t, "piece")*pieceSize + rapid.IntRange(-80, 8).Draw(t, "offset")
		// The first request has all of the secret but a character, which breaks it.
		cut := rapid.IntRange(0, min(len(secret)-1, 20)).Draw(t, "cut")
		send(t, s, quoted(cleanHistory[:at]+" "+secret[:cut]+" "+secret[cut+1:]+" "+cleanHistory[at:]))
		if strings.Contains(send(t, s, quoted(cleanHistory[:at]+" "+secret+" "+cleanHistory[at:])), secret) {
			t.Fatal("it was sent")
		}
	})
}

func TestACleanHistoryIsSearchedAgainForANewValue(t *testing.T) {
	s, value := fullSession(t), randomText(seededRand(), base62[10:], 24)
	body := quoted(value + " " + cleanHistory)
	send(t, s, body)
	if s.Withhold("ProviderKey", value); strings.Contains(send(t, s, body), value) {
		t.Error("a value that is withheld was sent")
	}

	value = randomText(seededRand(), base62, 20)
	send(t, s, quoted(value+" "+cleanHistory))
	send(t, s, quoted("DB_PASSWORD="+value))
	if strings.Contains(send(t, s, quoted(value+" "+cleanHistory+"and more")), value) {
		t.Error("a value that has been seen was sent in a new string")
	}
}
