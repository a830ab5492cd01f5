// Buttons that ask a passkey to sign, or make a new one, and then send their form with the result.

const supported = Boolean(window.PublicKeyCredential?.parseRequestOptionsFromJSON);

async function ceremony(form, challengeUrl, field, ask) {
  form.querySelector("[role=alert]")?.remove();
  try {
    // The form goes along so that the challenge can commit to what it approves.
    const fields = [...new FormData(form)].filter(([name]) => name === "id" || name === "form_token");
    const reply = await fetch(challengeUrl, { method: "POST", body: new URLSearchParams(fields), redirect: "error" });
    if (!reply.ok) throw new Error("The gateway gave no challenge. Reload the page and try again.");
    const { statement, options } = await reply.json();
    const credential = await ask(options);
    const value = JSON.stringify({ statement, credential: credential.toJSON() });
    form.querySelector(`[name=${field}]`)?.remove();
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: field, value }));
    form.submit();
  } catch (error) {
    complain(form, explain(error));
  }
}

function explain(error) {
  if (error.name === "NotAllowedError") return "The passkey was not used. Try again.";
  if (error.name === "InvalidStateError") return "This device already holds a passkey of yours.";
  if (error.name === "SecurityError") return "Passkeys work only at the gateway's public URL, and it cannot be an IP address.";
  return error.message;
}

function complain(form, textContent) {
  form.prepend(Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", textContent }));
}

for (const button of document.querySelectorAll("[data-passkey]")) {
  button.hidden = !supported;
  button.addEventListener("click", () => {
    const others = [...button.form.elements].filter((element) => !["password", "email"].includes(element.name));
    if (!others.every((element) => element.reportValidity())) return;
    ceremony(button.form, button.dataset.passkey, "passkey", (options) =>
      navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) }));
  });
}

for (const button of document.querySelectorAll("[data-new-passkey]")) {
  button.form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!supported) return complain(button.form, "Passkeys need a recent browser, and https or localhost.");
    ceremony(button.form, button.dataset.newPasskey, "new_passkey", (options) =>
      navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) }));
  });
}
