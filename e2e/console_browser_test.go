package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"lintel/e2e/harness"
)

// browser is one tab of a headless Chromium. It is worked by keyboard alone, which also cannot miss
// an element that a live update has moved.
type browser struct {
	t   *testing.T
	tab context.Context

	mu         sync.Mutex
	origins    []string
	complaints []string
}

// newBrowser fails the test, at its end, for every exception, console message, violation of the
// content security policy, and request to anywhere but a node that it opened.
func newBrowser(t *testing.T) *browser {
	t.Helper()
	var program string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if program == "" {
			program, _ = exec.LookPath(name)
		}
	}
	if program == "" {
		t.Skip("the console is tested in a browser, and none of chromium, chromium-browser and google-chrome is on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.UserDataDir(harness.Dir(t)), chromedp.DisableGPU, chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	b := &browser{t: t}
	tab, closeTab := chromedp.NewContext(allocator)
	b.tab = tab
	t.Cleanup(func() {
		closing, cancel := context.WithTimeout(tab, harness.Patience)
		defer cancel()
		_ = chromedp.Cancel(closing) // it then removes its temporary files; failing that, it is killed
		closeTab()
		release()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, complaint := range slices.Compact(b.complaints) {
			t.Error(complaint)
		}
	})
	if err := chromedp.Listen(tab, b.hear); err != nil {
		t.Fatalf("starting %s: %v", program, err)
	}
	b.resize(1280, 800)
	return b
}

// refusal is how the browser logs an answer of the API that the test provokes, and the console shows.
var refusal = regexp.MustCompile(`status of (401|403|404|409|412|422|503) |ERR_CONNECTION_|ERR_EMPTY_RESPONSE|ERR_INCOMPLETE_CHUNKED`)

func (b *browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var complaint string
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		complaint = "an exception: " + e.ExceptionDetails.Text
		if thrown := e.ExceptionDetails.Exception; thrown != nil {
			complaint += " " + thrown.Description
		}
	case *runtime.EventConsoleAPICalled:
		complaint = fmt.Sprintf("the page called console.%s", e.Type)
	case *log.EventEntryAdded:
		if provoked := strings.Contains(e.Entry.URL, "/v1/") && refusal.MatchString(e.Entry.Text); !provoked && e.Entry.Level != "verbose" {
			complaint = fmt.Sprintf("the browser logged: %s (%s)", e.Entry.Text, e.Entry.URL)
		}
	case *network.EventRequestWillBeSent:
		url := e.Request.URL + e.Request.URLFragment
		ours := slices.ContainsFunc(b.origins, func(origin string) bool { return strings.HasPrefix(url, origin) })
		if !ours && !strings.HasPrefix(url, "data:") || strings.Contains(url, consoleToken) || strings.Contains(url, "lintel_") {
			complaint = "a request to " + url
		}
	}
	if complaint != "" {
		b.complaints = append(b.complaints, complaint)
	}
}

// forgive waits for a complaint that has the text, and drops it.
func (b *browser) forgive(text string) {
	b.t.Helper()
	harness.Eventually(b.t, "the browser complains of "+text, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		i := slices.IndexFunc(b.complaints, func(complaint string) bool { return strings.Contains(complaint, text) })
		if i < 0 {
			return fmt.Errorf("%q", b.complaints)
		}
		b.complaints = slices.Delete(b.complaints, i, i+1)
		return nil
	})
}

func inBrowser[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, harness.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// tell sends a command that chromedp has no action for.
func tell[P, R any](b *browser, command cdp.Command[P, R], params P) {
	b.t.Helper()
	inBrowser(b, func(ctx context.Context, target *chromedp.Target) (R, error) {
		return cdp.Call(ctx, target, command, params)
	})
}

func (b *browser) open(n *harness.Node) {
	b.t.Helper()
	b.mu.Lock()
	b.origins = append(b.origins, "http://"+n.Admin+"/")
	b.mu.Unlock()
	inBrowser(b, chromedp.Navigate("http://"+n.Admin+"/"))
}

// eval gives the value of a script, whose arguments are quoted for it.
func (b *browser) eval(script string, args ...any) string {
	b.t.Helper()
	return inBrowser(b, chromedp.Evaluate[string]("String("+fmt.Sprintf(script, args...)+")", chromedp.EvalAwaitPromise))
}

// until waits for a script to give true.
func (b *browser) until(script string, args ...any) {
	b.t.Helper()
	harness.Eventually(b.t, fmt.Sprintf(script, args...), func() error {
		b.t.Helper()
		if got := b.eval(`(`+script+`) === true || location.hash + "\n" + document.body.innerText`, args...); got != "true" {
			return errors.New(got)
		}
		return nil
	})
}

// see waits until each text is on the page.
func (b *browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(`document.body.innerText.includes(%q)`, text)
	}
}

// visit goes to an address within the console, and waits for the texts.
func (b *browser) visit(address string, texts ...string) {
	b.t.Helper()
	inBrowser(b, chromedp.Evaluate[bool](fmt.Sprintf(`location.hash === %[1]q || new Promise((arrived) => {
		addEventListener("hashchange", () => setTimeout(arrived, 0, true), {once: true});
		location.hash = %[1]q;
	})`, address), chromedp.EvalAwaitPromise))
	b.see(texts...)
}

func (b *browser) keys(keys string) {
	b.t.Helper()
	inBrowser(b, chromedp.KeyEvent(keys))
}

// shortcut presses a key whose character the page may hold back, which keys would type regardless.
func (b *browser) shortcut(key string) {
	b.t.Helper()
	tell(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: key, Text: key})
}

// press works the link or button that has this text. While a dialog is open, no other can take the focus.
func (b *browser) press(text string) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll("a[href], button")].some((e) =>
		e.textContent === %q && e.ariaDisabled !== "true" && (e.focus(), document.activeElement === e))`, text)
	b.keys(kb.Enter)
}

// fill replaces what a field holds, as by pasting.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll(%q)].some((e) => (e.focus(), e.select(), true))`, selector)
	tell(b, input.InsertText, input.InsertTextParams{Text: text})
}

func (b *browser) signIn(token string) {
	b.t.Helper()
	b.fill("#token", token)
	b.keys(kb.Enter)
}

func (b *browser) resize(width, height int64) {
	b.t.Helper()
	inBrowser(b, chromedp.EmulateViewport(width, height))
}

// prefer sets the system's colour scheme.
func (b *browser) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	tell(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
}

// faintText gives the elements whose text has less contrast than WCAG's level AA asks for.
const faintText = `(() => {
	const luminance = (colour) => {
		const [r, g, b] = colour.match(/[\d.]+/g).map((n) => (colour.startsWith("rgb") ? n / 255 : +n)).map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const ground = (e) => [getComputedStyle(e).backgroundColor].find((c) => c !== "rgba(0, 0, 0, 0)") ?? ground(e.parentElement);
	return [...document.querySelectorAll("#app *")].filter((e) => {
		if (![...e.childNodes].some((child) => child.data?.trim())) return false;
		const ratio = luminance(getComputedStyle(e).color) / luminance(ground(e));
		return !(Math.max(ratio, 1 / ratio) >= 4.5);
	}).map((e) => e.outerHTML);
})()`

// expectLegible holds the page to its contrast in both schemes, and to the width of a phone.
func (b *browser) expectLegible() {
	b.t.Helper()
	page := b.eval(`location.hash`)
	b.prefer("dark")
	b.resize(360, 700)
	expect(b.t, "faint text in the dark at "+page, b.eval(faintText), "")
	expect(b.t, "pixels beyond a phone's edge at "+page, b.eval(`Math.max(0, document.documentElement.scrollWidth - innerWidth)`), "0")
	b.prefer("light")
	b.resize(1280, 800)
	expect(b.t, "faint text in the light at "+page, b.eval(faintText), "")
}
