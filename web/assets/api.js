// Calls the server's API, with the cookie of whoever has signed in.

/**
 * Sends a request, and throws an error that says what to do if it is refused.
 * @template T
 * @param {string} path
 * @param {RequestInit} [request]
 * @returns {Promise<T>}
 */
export async function call(path, request) {
  const response = await fetch(path, request).catch(() => {
    throw new Error("The server does not answer. Check that it is running, then try again.");
  });
  if (response.status === 401) {
    throw new Error("You have been signed out. Reload the page to sign in again.");
  }
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) {
    const reason = String(answer.error ?? `the server answered ${response.status}`);
    throw new Error(`${reason.replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1))}.`);
  }
  return answer;
}

/**
 * @param {unknown} error
 * @returns {string}
 */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
