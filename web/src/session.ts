/** What the sign-in page hands to the console. */
export interface Session {
  readonly token: string;
  /** Forgets the token and returns to the sign-in page, which shows `reason` if there is one. */
  readonly end: (reason?: string) => void;
}

/** What `console.js` exports. */
export interface ConsoleModule {
  readonly mount: (container: HTMLElement, session: Session) => void;
}
